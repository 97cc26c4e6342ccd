"""What a contract's events look like, found from the lake."""

from sidx.authoring.shapes.events import Event
from sidx.authoring.shapes.inference import EventShape, contract_shapes, shapes_of
from sidx.authoring.shapes.tree import Key, Node

__all__ = ["Event", "EventShape", "Key", "Node", "contract_shapes", "shapes_of"]
