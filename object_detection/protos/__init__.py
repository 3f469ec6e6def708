"""The protobuf message classes for pipeline configs and label maps.

`make protos` generates this package's modules from the .proto files in the repository's protos/
folder.
"""
