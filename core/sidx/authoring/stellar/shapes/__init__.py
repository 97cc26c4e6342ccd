"""What a contract's events look like, found from the lake."""

from sidx.authoring.stellar.shapes.inference import EventShape, contract_shapes, shapes_of

__all__ = ["EventShape", "contract_shapes", "shapes_of"]
