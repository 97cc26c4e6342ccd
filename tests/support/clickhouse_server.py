"""ClickHouse's own HTTP handlers, from the chdb wheel: `python clickhouse_server.py DIRECTORY PORT`.

It listens on loopback, and ends when its standard input closes. Users can be declared only in files, so all are here.
"""

import os
import sys
import threading
from pathlib import Path

PASSWORD = "right"
DATABASES = "sidx_test_*.*"

READ = [f"SELECT ON {DATABASES}"]
ODD_FORMATS = """
    <bool_true_representation>yes</bool_true_representation>
    <date_time_output_format>unix_timestamp</date_time_output_format>
    <format_csv_delimiter>;</format_csv_delimiter>
    <format_csv_null_representation>nil</format_csv_null_representation>
    <output_format_json_escape_forward_slashes>0</output_format_json_escape_forward_slashes>
    <output_format_json_named_tuples_as_objects>0</output_format_json_named_tuples_as_objects>
    <output_format_json_quote_64bit_integers>1</output_format_json_quote_64bit_integers>
    <session_timezone>Asia/Tokyo</session_timezone>
"""
DASHBOARD = """
    <readonly>2</readonly>
    <select_sequential_consistency>1</select_sequential_consistency>
    <max_execution_time>60</max_execution_time>
    <constraints><max_execution_time><max>300</max></max_execution_time></constraints>
"""
CUTTING = "<max_result_rows>5000</max_result_rows><result_overflow_mode>break</result_overflow_mode>"


def locked(**settings):
    values = "".join(f"<{name}>{value}</{name}>" for name, value in settings.items())
    return f"{values}<constraints>{''.join(f'<{name}><readonly/></{name}>' for name in settings)}</constraints>"


# The profile and the grants of each user. With no grants named, a user may do everything.
USERS = {
    "default": ("", []),
    "guarded": ("", []),
    "owner": ("", [f"ALL ON {DATABASES}"]),
    "reader": ("<readonly>1</readonly>", READ),
    "dashboard": (DASHBOARD, READ),
    "odd_reader": (f"<readonly>1</readonly>{ODD_FORMATS}", READ),
    "cut_reader": (f"<readonly>1</readonly>{CUTTING}", READ),
    "locked": (locked(async_insert=1), []),
    "tokyo": (locked(session_timezone="Asia/Tokyo"), []),
    "tuned": (locked(async_insert=0, max_insert_threads=1, compile_expressions=1), []),
    "odd": (f"<join_use_nulls>1</join_use_nulls>{CUTTING}{ODD_FORMATS}", []),
    "capped": ("<constraints><max_query_size><max>1000000</max></max_query_size></constraints>", []),
}


def user_xml(name, grants):
    password = PASSWORD if name == "guarded" else ""
    granted = "".join(f"<query>GRANT {grant}</query>" for grant in grants)
    return (
        f"<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks><profile>{name}</profile>"
        f"{f'<grants>{granted}</grants>' if grants else ''}</{name}>"
    )


def configure(port):
    """The rules of access are those of the configuration that a server is shipped with."""
    profiles = "".join(f"<{name}>{profile}</{name}>" for name, (profile, _) in USERS.items())
    users = "".join(user_xml(name, grants) for name, (_, grants) in USERS.items())
    Path("users.xml").write_text(f"<clickhouse><profiles>{profiles}</profiles><users>{users}</users></clickhouse>")
    Path("config.xml").write_text(f"""
        <clickhouse>
            <listen_host>127.0.0.1</listen_host>
            <http_port>{port}</http_port>
            <users_config>{Path("users.xml").resolve()}</users_config>
            <access_control_improvements>
                <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
                <table_engines_require_grant>false</table_engines_require_grant>
            </access_control_improvements>
        </clickhouse>
    """)


def serve():
    """A connection refuses to listen. The private entry runs clickhouse-local, which reads ./config.xml and does."""
    import chdb

    stay = "SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"
    return chdb._chdb.query(f"SYSTEM START LISTEN HTTP; {stay}", "TSV", path=str(Path("data").resolve()))


def leave_with_parent():
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    configure(int(sys.argv[2]))
    threading.Thread(target=leave_with_parent, daemon=True).start()
    sys.exit(serve().error_message())
