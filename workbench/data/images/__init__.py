"""Images on a map's points: from what a user gives (`given`, `pixels`) to small stored `thumbnails`."""
