"""The inside. Nothing here is public: any of it may change in any version."""
