// Finds room for titles beside the points.
