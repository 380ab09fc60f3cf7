//! Logs, on stderr.

use std::{fmt, io};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

use super::{
    flags::{LogFlags, LogFormat},
    output::is_fancy,
    progress::Bar,
};

pub(super) fn start(flags: &LogFlags, is_controller: bool, bar: Bar) {
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(move || bar.clone())
        .with_ansi(is_fancy(&io::stderr()))
        .with_target(false)
        .log_internal_errors(false);
    let layer = match flags.log_format {
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text if is_controller => layer.boxed(),
        LogFormat::Text => layer.event_format(Remark).boxed(),
    };
    // Only our own lines: a library's could quote a request or a response.
    let ours = Targets::new().with_target("crd_bootstrap", if flags.verbose { Level::DEBUG } else { Level::INFO });
    tracing_subscriber::registry().with(layer).with(ours).init();
}

/// `warning: …`, for a command that a person is watching.
struct Remark;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Remark {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let style = console::Style::new().bold().force_styling(writer.has_ansi_escapes());
        let label = match *event.metadata().level() {
            Level::ERROR => style.red().apply_to("error"),
            Level::WARN => style.yellow().apply_to("warning"),
            Level::INFO => style.apply_to("note"),
            _ => style.apply_to("debug"),
        };
        write!(writer, "{label}: ")?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
