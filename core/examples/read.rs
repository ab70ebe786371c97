//! Prints the seconds that Steady takes to read a report, and those of two bare quick-xml passes.
//! `benchmarks/reports.py` runs it.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use quick_xml::Reader;
use quick_xml::events::Event;
use steady_core::parse::junit;

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type ReadResult = Result<(), Box<dyn Error>>;

fn bare_pass(xml: &[u8], with_attributes: bool) -> ReadResult {
    let mut reader = Reader::from_reader(xml);
    let mut buffer = Vec::new();
    loop {
        match black_box(reader.read_event_into(&mut buffer)?) {
            Event::Eof => return Ok(()),
            Event::Start(tag) | Event::Empty(tag) if with_attributes => {
                for attribute in tag.attributes() {
                    black_box(attribute?);
                }
            }
            _ => {}
        }
        buffer.clear();
    }
}

fn main() -> ReadResult {
    let xml = std::fs::read(std::env::args().nth(1).ok_or("give a report's path")?)?;
    let passes: [&dyn Fn() -> ReadResult; 3] = [
        &|| {
            Ok(junit::read(&xml[..], junit::Limits::default())
                .map(|report| drop(black_box(report)))?)
        },
        &|| bare_pass(&xml, false),
        &|| bare_pass(&xml, true),
    ];
    for pass in passes {
        // The server and the peers are warm when they meet a report.
        pass()?;
        let started = Instant::now();
        pass()?;
        println!("{}", started.elapsed().as_secs_f64());
    }
    Ok(())
}
