"""The input pipeline, which reads, decodes, augments and resizes records into batches."""
