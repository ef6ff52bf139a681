//! Load arguments and `CONFIG`.

use crate::support::{Client, config_name};
use testkit::{Family, Server, Talk, skip, version};

const SETTINGS: [(&str, &str); 9] = [
    ("bf-error-rate", "0.375"),
    ("bf-initial-size", "77"),
    ("bf-expansion-factor", "5"),
    ("cf-initial-size", "50"),
    ("cf-bucket-size", "3"),
    ("cf-max-iterations", "9"),
    ("cf-expansion-factor", "7"),
    ("cf-max-expansions", "2"),
    ("bf-max-size", "1048576"),
];

fn assert_settings_apply(server: &Server) {
    let client = &mut Client::new(server, Family::Cuckoo);
    client.script(
        "BF.ADD bloom a
         BF.INFO bloom ERROR => [0.375]
         BF.INFO bloom CAPACITY => [77]
         BF.INFO bloom EXPANSION => [5]
         BF.INSERT explicit CAPACITY 10 ITEMS a
         BF.INFO explicit CAPACITY => [10]
         BF.RESERVE big 0.01 1000000 => -bf-max-size is 1048576
         CF.RESERVE big 1000000 => -bf-max-size is 1048576
         CF.INSERT cuckoo SEED 1 ITEMS a",
    );
    let info = client.run("CF.INFO cuckoo");
    assert!(info.ends_with("Bucket size, 3, Expansion rate, 7, Max iterations, 9]"), "{info}");
    assert_eq!(client.stat::<u64>("cuckoo", "capacity"), 50);

    client.run_on_items("CF.INSERT cuckoo ITEMS", 0..1000);
    assert_eq!(client.stat::<u64>("cuckoo", "layers"), 2);
    // The limit refuses only the adds that need another table.
    client.script(
        "CF.ADD cuckoo b => -Maximum expansions reached
         CF.ADDNX cuckoo a => 0
         CF.DEL cuckoo a => 1
         CF.ADD cuckoo b => 1",
    );
}

#[test]
fn load_arguments_set_the_defaults_under_either_name() {
    let arguments = SETTINGS.map(|(name, value)| format!("{name} {value}")).join(" ");
    let aliased = arguments
        .replace("bf-error-rate", "ERROR_RATE")
        .replace("bf-initial-size", "initial_size")
        .replace("cf-max-expansions", "CF_MAX_EXPANSIONS");
    for arguments in [arguments, aliased] {
        assert_settings_apply(&Server::builder().module_args(&arguments).start());
    }
}

#[test]
fn a_bad_load_argument_stops_the_server_and_is_named() {
    for (arguments, cause) in [
        ("CAPACITY 5", "unknown load argument 'CAPACITY'"),
        ("INITIAL_SIZE", "'INITIAL_SIZE' needs a value"),
        ("ERROR_RATE 1", "bf-error-rate must be"),
    ] {
        let log = Server::builder().module_args(arguments).start_failure();
        assert!(log.contains(cause), "{log}");
    }
}

#[test]
fn config_changes_settings_at_run_time_and_refuses_bad_values() {
    if !version().at_least(7, 0) {
        return skip("modules have CONFIG from Redis 7.0");
    }
    let server = Server::start();
    let mut con = server.connect();
    for (setting, value) in SETTINGS {
        let name = config_name(setting);
        con.check(&format!("CONFIG SET {name} {value}"), "OK");
        for bad in ["-1", "many", "''", "99999999999999999999"] {
            con.check_error(&format!("CONFIG SET {name} {bad}"), &format!("{setting} must be"));
        }
        con.check(&format!("CONFIG GET {name}"), &format!("[{name}, {value}]"));
    }
    assert_settings_apply(&server);
}

#[test]
fn the_servers_configuration_overrides_load_arguments() {
    if !version().at_least(7, 0) {
        return skip("modules have CONFIG from Redis 7.0");
    }
    let server = Server::builder()
        .module_args("INITIAL_SIZE 11 ERROR_RATE 0.125")
        .args(&format!("--{} 22", config_name("bf-initial-size")))
        .start();
    Client::new(&server, Family::Bloom).script(
        "BF.ADD k a
         BF.INFO k CAPACITY => [22]
         BF.INFO k ERROR => [0.125]",
    );
}
