"""Tracks the objects in a video, and counts those that cross the middle of the picture.

Needs the `track` extra.
python count_crossings.py MODEL clip.mp4
"""

import collections
import sys

import object_detection

detector = object_detection.load(sys.argv[1])
tracks = detector.track(sys.argv[2])

first_sides = {}  # These three are by track id.
last_sides = {}
names = {}
for found in tracks:
    middle = found.image.shape[1] / 2
    for each in found:
        left, _, right, _ = each.xyxy
        side = "left" if (left + right) / 2 < middle else "right"
        first_sides.setdefault(each.track_id, side)
        last_sides[each.track_id] = side
        names[each.track_id] = each.name  # A track's last class is the one that is counted.

# An object that lingers at the line, or crosses it and returns, is not counted again and again.
crossings = collections.Counter(
    (names[track_id], side)
    for track_id, side in last_sides.items()
    if side != first_sides[track_id]
)
for (name, side), count in sorted(crossings.items()):
    print(f"{name} to the {side}: {count}")
print(f"{sum(tracks.counts.values())} objects in all")
