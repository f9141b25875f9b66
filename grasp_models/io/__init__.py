"""Tables, bags and the other files that users hand in or get back."""
