from django.dispatch import Signal

#: Sent from a background thread with `letters`, a list of `Parked` rows that have newly died.
dead_letters = Signal()
