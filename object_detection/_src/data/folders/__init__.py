"""Lists and reads the files of a user's data set, in a folder or an archive."""
