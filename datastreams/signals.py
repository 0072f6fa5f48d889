from django.dispatch import Signal

#: Sent from a background thread with `letters`, a list of `Parked` rows that have newly died.
dead_letters = Signal()

#: Sent with `pipeline`, `step` and `cause` for a kind of dead letter that is new. No payload.
new_dead_letter_kind = Signal()
