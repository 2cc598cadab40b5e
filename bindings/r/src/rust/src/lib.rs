//! The native entry points of the R package, which `../../init.c` registers.
//!
//! R creates a call, starts it as a job and polls that job, so that R's thread can show progress and handle interrupts.
//! A finished call is a [`ResponseHandle`], which further jobs query. No function here is specific to a procedure.

mod inputs;
mod keywords;
mod messages;
mod queries;
mod values;

use std::sync::Arc;
use std::time::Duration;

use esem::interface::{Call, Job, Value};
use savvy::{ListSexp, NullSexp, OwnedListSexp, Sexp, savvy};

use messages::{Failure, OptionSpellings};
use queries::ResponseHandle;

/// A call that has no data yet. Starting it consumes it.
#[savvy]
struct PendingCall {
    call: Option<Call>,
    spellings: OptionSpellings,
}

/// A running job. It is `None` once it has finished or been cancelled.
#[savvy]
struct JobHandle {
    job: Option<Job<JobOutput>>,
    spellings: OptionSpellings,
}

/// A reference to a response, which R holds as an external pointer.
#[savvy]
struct ResponsePointer {
    handle: Arc<ResponseHandle>,
}

struct JobOutput {
    value: Value,
    /// The response, if the job ran a call.
    response: Option<ResponseHandle>,
}

/// Returns `list(call, columns)`, where `columns` names the data that the call reads, or is `NULL` if it may read any.
#[savvy]
fn create_call(
    procedure: &str,
    options: ListSexp,
    typed_names: ListSexp,
    models: ListSexp,
    rivals: ListSexp,
) -> savvy::Result<Sexp> {
    let spellings = OptionSpellings::from_list(&typed_names)?;
    spellings.catch_error(|| {
        let mut call = Call::new(procedure, keywords::convert_keywords(&options)?)?;
        call.inputs.models = inputs::convert_models(&models)?;
        call.inputs.rivals = inputs::convert_models(&rivals)?;
        let columns = call.list_columns().map_or(Ok(NullSexp.into()), Sexp::try_from);
        let mut result = OwnedListSexp::new(2, true)?;
        result.set_name_and_value(1, "columns", columns?)?;
        let pending = PendingCall { call: Some(call), spellings: spellings.clone() };
        result.set_name_and_value(0, "call", Sexp::try_from(pending)?)?;
        Ok(result.into())
    })
}

/// Starts `pending` on `data`, and returns its job, whose value is a summary of each fit in the response.
#[savvy]
fn start_call(pending: &mut PendingCall, data: Sexp) -> savvy::Result<Sexp> {
    let mut call = pending.call.take().ok_or(savvy::Error::InvalidPointer)?;
    let spellings = &pending.spellings;
    spellings.catch_error(|| {
        call.inputs.data = inputs::convert_data(data)?;
        let response_spellings = spellings.clone();
        let job = Job::spawn(call.run_options, move |context| {
            let response = ResponseHandle::new(call.run(context)?, call.run_options, response_spellings);
            Ok(JobOutput { value: response.summarise_fits()?, response: Some(response) })
        })?;
        Ok(JobHandle { job: Some(job), spellings: spellings.clone() }.try_into()?)
    })
}

/// Starts the query called `name` of a response, or of its fit at `fit_index`, and returns its job.
#[savvy]
fn start_query(response: &ResponsePointer, name: &str, fit_index: i32, argument: &str) -> savvy::Result<Sexp> {
    let handle = Arc::clone(&response.handle);
    let spellings = &response.handle.spellings;
    let name = name.to_owned();
    let argument = argument.to_owned();
    let fit_index = usize::try_from(fit_index)?;
    spellings.catch_error(|| {
        let job = Job::spawn(handle.run_options, move |context| {
            Ok(JobOutput { value: handle.run_query(&name, fit_index, &argument, context)?, response: None })
        })?;
        Ok(JobHandle { job: Some(job), spellings: spellings.clone() }.try_into()?)
    })
}

/// Waits for at most `timeout` seconds. Returns `list(value, pointer, warnings)` if the job has finished, where `value`
/// may be an error. Otherwise returns `list(task, done, total)`, or `NULL` if the job has reported no progress.
#[savvy]
fn poll_job(handle: &mut JobHandle, timeout: f64) -> savvy::Result<Sexp> {
    let job = handle.job.as_mut().ok_or(savvy::Error::InvalidPointer)?;
    let mut result = OwnedListSexp::new(3, true)?;
    let Some(output) = job.wait(Duration::try_from_secs_f64(timeout)?) else {
        let Some((task, progress)) = job.progress() else { return Ok(NullSexp.into()) };
        result.set_name_and_value(0, "task", Sexp::try_from(task)?)?;
        result.set_name_and_value(1, "done", Sexp::try_from(progress.done as f64)?)?;
        result.set_name_and_value(2, "total", Sexp::try_from(progress.total as f64)?)?;
        return Ok(result.into());
    };
    let warnings: Vec<String> = job.take_warnings().iter().map(|message| handle.spellings.respell(message)).collect();
    handle.job = None;
    result.set_name_and_value(2, "warnings", Sexp::try_from(warnings)?)?;
    result.set_name(1, "pointer")?;
    let value = handle.spellings.catch_error(|| {
        let JobOutput { value, response } = output?;
        if let Some(response) = response {
            result.set_value(1, Sexp::try_from(ResponsePointer { handle: Arc::new(response) })?)?;
        }
        Ok(values::convert_value(value)?)
    })?;
    result.set_name_and_value(0, "value", value)?;
    Ok(result.into())
}

/// Stops a job at its next report of progress. It has no effect on a finished job.
#[savvy]
fn cancel_job(handle: &mut JobHandle) -> savvy::Result<()> {
    handle.job = None;
    Ok(())
}

/// Returns whether `pointer` refers to a response of this process. Serialisation clears an external pointer.
#[savvy]
fn is_valid_pointer(pointer: Sexp) -> savvy::Result<Sexp> {
    <&ResponsePointer>::try_from(pointer).is_ok().try_into()
}

/// Returns the names of the options of `procedure`.
#[savvy]
fn list_options(procedure: &str) -> savvy::Result<Sexp> {
    OptionSpellings::default().catch_error(|| {
        let names: Vec<String> = Call::list_options(procedure)?.into_iter().map(|(name, _)| name).collect();
        Sexp::try_from(names).map_err(Failure::from)
    })
}

/// Returns the names of the fields of a fit.
#[savvy]
fn list_fit_fields() -> savvy::Result<Sexp> {
    esem::interface::list_fit_fields().collect::<Vec<_>>().try_into()
}
