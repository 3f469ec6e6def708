"""Tracks what a detector finds in a video, and counts what crosses the middle of the picture.

pip install supervision trackers
python count_crossings.py MODEL clip.mp4
"""

import sys

import supervision
import trackers

import object_detection

detector, tracker, line = object_detection.load(sys.argv[1]), trackers.ByteTrackTracker(), None
for found in detector.stream(sys.argv[2]):
    if line is None:
        height, width, _ = found.image.shape
        top, bottom = supervision.Point(width / 2, 0), supervision.Point(width / 2, height)
        line = supervision.LineZone(top, bottom)
    tracked = tracker.update(found.to_supervision())
    line.trigger(tracked[tracked.tracker_id >= 0])  # An object gets its id after a few frames.

for direction, counts in (("right", line.in_count_per_class), ("left", line.out_count_per_class)):
    for class_id, count in sorted(counts.items()):
        print(f"{detector.names[class_id]} to the {direction}: {count}")
