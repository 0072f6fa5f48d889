"""Keeps who did what."""

import getpass
import logging
import os
import socket
from dataclasses import dataclass
from typing import Any

from django.db.models import Model

from datastreams.models import history

logger = logging.getLogger("datastreams")


@dataclass(frozen=True)
class Operator:
    name: str
    #: The primary key of a user of the admin.
    user_id: Any = None

    @classmethod
    def at_terminal(cls) -> Operator:
        try:
            login = getpass.getuser()
        except OSError:  # A container's user often has no name.
            login = f"uid {os.getuid()}"
        return cls(f"{login}@{socket.gethostname()} (command)")

    def did(self, what: str, subject: str, page: type[Model] = history.Pipeline) -> None:
        """`what` holds no payload: it is logged, and anyone who sees the console may read it."""
        history.Action.objects.create(by=self.name, subject=subject, what=what)
        logger.info("%s: %s, by %s", subject, what, self.name)
        if self.user_id is not None:
            # A project with no admin still has the commands.
            from django.contrib.admin.models import CHANGE, LogEntry
            from django.contrib.contenttypes.models import ContentType

            LogEntry.objects.create(
                user_id=self.user_id,
                content_type=ContentType.objects.get_for_model(page, for_concrete_model=False),
                object_id=subject,
                object_repr=f"{subject}: {what}"[:200],
                action_flag=CHANGE,
                change_message=what,
            )
