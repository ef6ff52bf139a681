//! A RedisBloom configuration keeps its meaning.

use testkit::{Server, Talk, skip, version};

#[test]
fn redisblooms_load_arguments_set_the_defaults() {
    for arguments in [
        "ERROR_RATE 0.125 INITIAL_SIZE 777 CF_MAX_EXPANSIONS 2",
        "bf-error-rate 0.125 bf-initial-size 777 cf-max-expansions 2",
    ] {
        let server = Server::builder().module_args(arguments).start();
        let con = &mut server.connect();
        con.check("BF.ADD bloom a", "1");
        con.check("BF.INFO bloom CAPACITY", "[777]");
        con.check("BF.INFO bloom ERROR", "[0.125]");
        con.check("CF.RESERVE cuckoo 4 EXPANSION 1", "OK");
        let refusal = (0..1000)
            .map(|number| con.run(&format!("CF.ADD cuckoo {number}")))
            .find(|reply| reply != "1");
        assert_eq!(refusal.as_deref(), Some("-Maximum expansions reached"));
    }
}

#[test]
fn redisblooms_config_names_work_at_start_and_at_run_time() {
    if !version().at_least(8, 0) {
        return skip("only Redis 8 has module settings without a prefix");
    }
    let server = Server::builder().args("--bf-error-rate 0.125 --cf-bucket-size 8").start();
    let con = &mut server.connect();
    for (name, value) in [
        ("bf-initial-size", 777),
        ("bf-expansion-factor", 3),
        ("cf-initial-size", 4096),
        ("cf-max-iterations", 33),
        ("cf-expansion-factor", 4),
        ("cf-max-expansions", 5),
    ] {
        con.check(&format!("CONFIG SET {name} {value}"), "OK");
        con.check(&format!("CONFIG GET {name}"), &format!("[{name}, {value}]"));
    }
    con.check("BF.ADD bloom a", "1");
    for (field, value) in [("ERROR", "[0.125]"), ("CAPACITY", "[777]"), ("EXPANSION", "[3]")] {
        con.check(&format!("BF.INFO bloom {field}"), value);
    }
    con.check("CF.ADD cuckoo a", "1");
    let info = con.run("CF.INFO cuckoo");
    assert!(info.ends_with("Bucket size, 8, Expansion rate, 4, Max iterations, 33]"), "{info}");
}
