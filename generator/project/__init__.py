"""What a user's project sees. Command-line specs, manifests and tuning files come in, and a folder of
generated source goes out, with its CMakeLists.txt and a record of what was written.
"""
