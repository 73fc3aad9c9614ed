"""What both kinds of report share: a typed summary becomes a page and a folder."""
