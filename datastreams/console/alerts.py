"""Tells people of new kinds of dead letter: never with a payload, and never in a flood."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.mail import mail_admins
from django.db.models.functions import Now
from django.dispatch import receiver

from datastreams.console.words import counted
from datastreams.models import Parked
from datastreams.models.history import Kind
from datastreams.signals import dead_letters, new_dead_letter_kind

#: A kind that has not been seen for this long is news again.
FORGOTTEN = timedelta(days=1)
BETWEEN_MAILS = timedelta(minutes=10)
LISTED = 20

logger = logging.getLogger("datastreams")


@receiver(dead_letters)
def note_kinds(letters: Sequence[Parked], **_: object) -> None:
    Kind.objects.filter(seen_at__lt=Now() - FORGOTTEN).delete()
    for pipeline, step, cause in {(each.pipeline, each.step, each.cause) for each in letters}:
        kind: dict[str, Any] = {"pipeline": pipeline, "step": step, "cause": cause}
        if Kind.objects.update_or_create(**kind, defaults={"seen_at": Now()})[1]:
            new_dead_letter_kind.send_robust(Kind, **kind)


def mail_news() -> None:
    """Send one mail for all kinds not yet mailed. What cannot be sent waits for the next call."""
    if not settings.ADMINS:
        return
    news = list(Kind.objects.filter(mailed_at=None).order_by("id"))
    if not news or Kind.objects.filter(mailed_at__gt=Now() - BETWEEN_MAILS).exists():
        return
    chosen = Kind.objects.filter(id__in=[kind.id for kind in news])
    # Claimed first, so that two processes do not both send.
    if not chosen.filter(mailed_at=None).update(mailed_at=Now()):
        return
    pipelines = ", ".join(sorted({kind.pipeline for kind in news}))
    lines = [f"- {kind.pipeline}, at {kind.step}: {kind.cause}" for kind in news[:LISTED]]
    if news[LISTED:]:
        lines.append(f"- and {len(news) - LISTED} more")
    advice = "Read, edit and replay them in the admin, under Datastreams > Parked records."
    try:
        mail_admins(
            f"{counted(len(news), 'new kind')} of dead letter in {pipelines}",
            "\n".join([*lines, "", advice]),
        )
    except Exception as error:  # Each mail backend has errors of its own.
        chosen.update(mailed_at=None)
        logger.warning("The mail to ADMINS was not sent: %s", type(error).__name__)
