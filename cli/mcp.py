def command() -> None:
    """Let a coding assistant read the runs: a read-only MCP server on standard input and output."""
    from ..server.mcp import build_server
    from ..tracing.store.database import open_database

    database = open_database()
    database.prepare()
    build_server(database).run("stdio")
