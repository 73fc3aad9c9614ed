"""The reports behind `cpm explain`: notebook templates, and the folder that each fills."""
