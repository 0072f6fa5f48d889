"""What an operator sees and does. The commands and the admin both call it."""
