//! The programs that run a database's queries.
//!
//! The judging of a model's commands and the checks of declared ones both go by this one table.

const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite litecli duckdb usql sqlcmd sqlplus clickhouse \
    clickhouse-client clickhouse-local cqlsh cockroach snowsql trino presto spark-sql cypher-shell bq influx mongo \
    mongosh redis-cli valkey-cli";

/// The options whose value is a query, for one client or another.
pub(crate) const QUERY_OPTIONS: &str = "-c -e -q -Q -cmd --command --execute --eval --query";

/// Whether `program`, named without its folder and its version, is a database's client.
pub(crate) fn is_client(program: &str) -> bool {
    CLIENTS.split(' ').any(|name| name == program)
}

/// Whether the client `program` takes a command as separate words, each of which is one value.
pub(crate) fn is_key_value(program: &str) -> bool {
    program.ends_with("-cli")
}
