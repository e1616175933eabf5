"""One file for each kind of node: its keys, its checks, its slots, its code, and how it is explained."""
