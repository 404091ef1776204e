"""Views of the journal. None of them holds state of its own."""
