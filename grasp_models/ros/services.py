"""A node's services, of which some reply long after the request."""

import threading
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future

from grasp_models.nodes.contents import Fields
from grasp_models.nodes.logic import Service
from grasp_models.ros.convert import build, message_class
from grasp_models.ros.host import LiveHost


class Services:
    """rclpy delays a reply by awaiting in a coroutine, which its events executor cannot run for a service.

    So the services that wait belong to a hidden node, on the default executor and a thread of its own.
    """

    def __init__(self, node: Node, services: dict[str, Service], host: LiveHost) -> None:
        self._node, self._host = node, host
        self._waiter: Node | None = None
        self._unanswered: set[Future] = set()
        self._closing = False
        for name, service in services.items():
            kind = message_class(service.type)
            if service.waits:
                (self._waiter or self._start()).create_service(
                    kind,
                    node.resolve_service_name(name),
                    partial(self._reply_later, service),
                    callback_group=ReentrantCallbackGroup(),
                )
            else:
                node.create_service(kind, name, partial(_reply_now, service))
        if self._waiter:
            self._executor.add_node(self._waiter)
            self._thread.start()

    def close(self) -> None:
        """Replies that have been given are sent first."""
        if self._waiter:
            self._closing = True
            self._executor.create_task(lambda: None)  # which ends its `spin_once`
            self._thread.join()
            self._executor.shutdown(0)
            self._waiter.destroy_node()

    def _start(self) -> Node:
        self._waiter = Node(
            f"_{self._node.get_name()}_replies",
            context=self._node.context,
            namespace=self._node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=self._node.context)
        self._thread = threading.Thread(target=self._spin, name="replies", daemon=True)
        return self._waiter

    def _spin(self) -> None:
        while not self._closing or any(reply.done() for reply in self._unanswered):
            try:
                self._executor.spin_once(0 if self._closing else None)
            except Exception as error:  # such as a reply to a client that has gone
                self._host.refuse("node", error)

    async def _reply_later(self, service: Service, _: Any, response: Any) -> Any:
        reply = Future(executor=self._executor)

        def respond(fields: Fields) -> None:
            reply.set_result(fields)
            self._executor.wake()

        self._unanswered.add(reply)
        self._host.defer(partial(service.handle, respond))
        await reply
        self._unanswered.remove(reply)
        return build(type(response), reply.result())


def _reply_now(service: Service, _: Any, response: Any) -> Any:
    replies: list[Fields] = []
    service.handle(replies.append)
    return build(type(response), replies[0])
