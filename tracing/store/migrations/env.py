"""Alembic loads this file by its path."""

from alembic import context

from steplens.tracing.store.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
