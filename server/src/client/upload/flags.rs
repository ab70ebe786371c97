//! A flag for each run parameter, made from the same table as the API's query.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, Error, FromArgMatches};
use steady_core::model::params::{PARAMETERS, Parameter, Params, Shape};

pub struct RunFlags(pub Params);

fn flag(&Parameter { name, help, shape }: &Parameter) -> Arg {
    let flag =
        Arg::new(name).long(name.replace('_', "-")).help(help).help_heading("Run parameters");
    match shape {
        Shape::Text => flag.value_name("TEXT").allow_hyphen_values(true),
        Shape::Sha => flag.value_name("SHA"),
        Shape::Time => flag.value_name("TIME"),
        Shape::Integer | Shape::Seconds => flag.value_name("N"),
        Shape::State => flag.value_name("STATE"),
        Shape::Switch => {
            flag.value_name("true|false").num_args(0..=1).default_missing_value("true")
        }
        Shape::List => flag.value_name("TEXT").action(ArgAction::Append),
    }
}

impl clap::Args for RunFlags {
    fn augment_args(command: Command) -> Command {
        command.args(PARAMETERS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for RunFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let pairs = PARAMETERS.iter().flat_map(|parameter| {
            let values = matches.get_many::<String>(parameter.name).into_iter().flatten();
            values.map(|value| (parameter.name, value))
        });
        Params::from_pairs(pairs).map(Self).map_err(|why| Error::raw(ErrorKind::InvalidValue, why))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
