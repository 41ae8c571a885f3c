"""A database for each module of tests, which each test finds empty."""

import pytest

from tests.harness.postgres import PASSWORD, USER


class Database:
    def __init__(self, server):
        self.server, self.name = server, server.create_database()

    def sql(self, statement):
        return self.server.sql(self.name, statement)

    def table(self, name, columns, remote=None, options="", port=None):
        return (
            f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'jdbc', "
            f"'url' = 'jdbc:postgresql://127.0.0.1:{port or self.server.port}/{self.name}', "
            f"'username' = '{USER}', 'password' = '{PASSWORD}', "
            f"'table-name' = '{remote or name}'{options});\n"
        )

    def cut_connections(self):
        self.sql(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE application_name = 'calve' AND datname = current_database()"
        )


@pytest.fixture(scope="module")
def shared_database(postgres):
    return Database(postgres)


@pytest.fixture
def database(shared_database):
    shared_database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared_database
