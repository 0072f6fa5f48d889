"""One module per subcommand, with `add_arguments(parser)` and `handle(command, options)`.

All are imported for any command, so each leaves its slow imports to `handle`.
"""
