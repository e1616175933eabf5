"""The Dura notation as text: its grammar, and the tree that the parser gives."""
