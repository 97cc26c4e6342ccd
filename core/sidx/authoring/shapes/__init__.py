"""What a contract's events look like, found from the lake."""

from sidx.authoring.shapes.events import Event
from sidx.authoring.shapes.inference import EventShape, contract_shapes, shapes_of

__all__ = ["Event", "EventShape", "contract_shapes", "shapes_of"]
