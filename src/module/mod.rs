//! The entry point: it registers the commands, types, settings and events.

mod info;
mod types;

use std::ffi::CStr;

use crate::commands::table::COMMANDS;
use crate::filter::Family;
use crate::host::{self, Arg, Event, Listener, Module, Registrar, Server};
use crate::node::{loading, names, settings};
use crate::replay::readers;
use crate::{memory, trust};

struct Ironbloom;

host::entry_point!(Ironbloom);

impl Module for Ironbloom {
    const NAME_IS_TAKEN: &str = "ironbloom's name is taken, as by RedisBloom or valkey-bloom; \
        give ironbloom the load argument 'bf-beside yes' to run beside that module";

    fn name(args: &[Arg]) -> &'static CStr {
        names::set_beside(settings::asks_for_beside(args));
        names::MODULE.get()
    }

    fn load(server: Registrar, args: &[Arg]) -> Result<(), String> {
        settings::apply_load_arguments(args)?;
        types::register(server).and_then(|()| register_commands(server)).map_err(|cause| {
            format!("{cause}; if another module has that name, give ironbloom the load argument 'bf-beside yes'")
        })?;
        server.add_configs(settings::SETTINGS)?;
        server.add_info::<Self>()?;
        server.listen::<Self>()?;
        trust::start(server.0);
        // A module that comes later and wants the same names fails without a word of why.
        server.0.notice(if names::is_beside() {
            "ironbloom answers IBF.* and ICF.*"
        } else {
            "ironbloom answers BF.* and CF.*; to load RedisBloom or valkey-bloom too, \
             give ironbloom the load argument 'bf-beside yes'"
        });
        Ok(())
    }
}

fn register_commands(server: Registrar) -> Result<(), String> {
    let category = |family: Family| {
        let name = format!("{}{}", names::prefix(), family.pick("bloom", "cuckoo"));
        server.add_category(&name).then_some(name)
    };
    let categories = [Family::Bloom, Family::Cuckoo].map(category);
    COMMANDS.iter().try_for_each(|&(command, entry_point)| {
        server.add_command(&host::Command {
            name: command.name.get(),
            entry_point,
            flags: command.access.flags(),
            categories: (
                command.access.categories(),
                command.family.pick(&categories[0], &categories[1]).as_deref(),
            ),
            keys: command.key_use(),
            arity: command.arity(),
            params: command.params,
            tips: command.access.tips(),
            complexity: command.complexity,
            summary: command.summary,
            since: command.since,
        })
    })
}

impl Listener for Ironbloom {
    fn on_event(server: Server, event: Event) {
        loading::on_event(event);
        trust::on_event(server, event);
        memory::on_event(server, event);
        readers::on_event(server, event);
    }
}
