"""Line charts, which plotly.js draws in the browser."""
