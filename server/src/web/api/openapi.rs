//! What the OpenAPI document says of all routes alike.

use steady_core::model::enums::RunState;
use steady_core::model::params::{PARAMETERS, Parameter, Shape};
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{
    ArrayBuilder, KnownFormat, ObjectBuilder, Schema, SchemaFormat, Type,
};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, Required, ResponseBuilder};
use utoipa::{IntoParams, PartialSchema};

use crate::wire::messages::ErrorBody;

pub fn complete(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("Steady", env!("CARGO_PKG_VERSION"));
    document.info.description = Some(
        "Times are RFC 3339 and durations seconds. Unknown fields are ignored, and enumerations may gain values. \
         A 2xx to a write means that it is on disk."
            .into(),
    );
    let components = document.components.get_or_insert_default();
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert("Error".into(), ErrorBody::schema());
    for (path, item) in &mut document.paths.paths {
        let token = SecurityRequirement::new("token", [""; 0]);
        let reads = item
            .get
            .iter_mut()
            .map(|operation| (operation, vec![token.clone(), SecurityRequirement::default()]));
        let writes = item
            .post
            .iter_mut()
            .chain(&mut item.delete)
            .map(|operation| (operation, vec![token.clone()]));
        for (operation, security) in reads.chain(writes) {
            operation.security = Some(security).filter(|_| !path.contains("/hooks/"));
            add_common_parts(path, operation);
        }
    }
    document
}

fn add_common_parts(path: &str, operation: &mut Operation) {
    let segments =
        path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let parameter = |name| {
        let builder = ParameterBuilder::new()
            .name(name)
            .parameter_in(ParameterIn::Path)
            .required(Required::True);
        builder.schema(Some(String::schema())).build().into()
    };
    operation.parameters.get_or_insert_default().splice(..0, segments.map(parameter));
    let error = ResponseBuilder::new()
        .description("400, 401, 403, 404, 413, 429 or 503")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Error"))));
    operation.responses.responses.insert("default".into(), error.into());
}

fn schema(shape: Shape) -> RefOr<Schema> {
    let of_type = |kind: Type| ObjectBuilder::new().schema_type(kind);
    match shape {
        Shape::Text => of_type(Type::String).into(),
        Shape::Sha => of_type(Type::String).pattern(Some("^[0-9a-fA-F]{7,64}$")).into(),
        Shape::Time => of_type(Type::String)
            .format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
            .into(),
        Shape::Integer => of_type(Type::Integer).minimum(Some(0)).into(),
        Shape::Seconds => of_type(Type::Number).minimum(Some(0)).into(),
        Shape::Switch => of_type(Type::Boolean).into(),
        Shape::State => of_type(Type::String)
            .enum_values(Some(RunState::ALL.iter().map(|state| state.as_str())))
            .into(),
        Shape::List => ArrayBuilder::new().items(of_type(Type::String)).into(),
    }
}

/// The run parameters, in a query.
pub struct RunParameters;

impl IntoParams for RunParameters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<utoipa::openapi::path::Parameter> {
        let describe = |&Parameter { name, help, shape }| {
            ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Query)
                .required(if name == "commit" { Required::True } else { Required::False })
                .description(Some(help))
                .schema(Some(schema(shape)))
                .build()
        };
        PARAMETERS.iter().map(describe).collect()
    }
}

/// A check: a name and any run parameters.
pub struct Check;

impl PartialSchema for Check {
    fn schema() -> RefOr<Schema> {
        let named = ObjectBuilder::new().property("name", String::schema()).required("name");
        PARAMETERS
            .iter()
            .fold(named, |check, parameter| check.property(parameter.name, schema(parameter.shape)))
            .into()
    }
}

impl utoipa::ToSchema for Check {}
