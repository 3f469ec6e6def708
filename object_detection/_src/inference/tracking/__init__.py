"""Links the detections in consecutive frames into tracks."""
