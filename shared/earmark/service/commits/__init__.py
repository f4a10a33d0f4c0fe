"""Getting commands committed: reading their book, and writing it alone or in a group."""
