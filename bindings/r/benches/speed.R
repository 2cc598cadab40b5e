# Compares the installed package with lavaan in one process, with the data in a frame:
#
#   OPENBLAS_NUM_THREADS=1 Rscript bindings/r/benches/speed.R
#
# Times are CPU times, summed over threads. The memory row requires Linux.

library(esemfit)

batch_count <- 5L

# Returns the median CPU milliseconds of a call of `run`, over batches of `call_count` calls.
measure_milliseconds <- function(run, call_count) {
  run()
  measure_batch <- function() sum(system.time(for (index in seq_len(call_count)) run())[c("user.self", "sys.self")])
  1000 * stats::median(replicate(batch_count, measure_batch())) / call_count
}

# Returns the CPU milliseconds that R's thread spends on a call. The library computes on another thread, so this is the
# cost of the package: arguments, data, the exchange with that thread, results and garbage collection.
measure_overhead <- function(run, call_count) {
  path <- sprintf("/proc/self/task/%d/schedstat", Sys.getpid())
  read_milliseconds <- function() scan(path, n = 1L, quiet = TRUE) / 1e6
  measure_batch <- function() {
    start <- read_milliseconds()
    for (index in seq_len(call_count)) run()
    read_milliseconds() - start
  }
  stats::median(replicate(batch_count, measure_batch())) / call_count
}

read_resident_megabytes <- function() {
  as.numeric(gsub("[^0-9]", "", grep("^VmRSS", readLines("/proc/self/status"), value = TRUE))) / 1024
}

create_esem_case <- function(factor_count = 6L, row_count = 1000L) {
  factors <- paste0("f", seq_len(factor_count))
  items <- paste0("x", seq_len(5L * factor_count))
  pairs <- utils::combn(factors, 2L)
  population <- c(
    paste0(rep(factors, each = 5L), " =~ 0.7*", items),
    paste0(rep(c(factors[-1L], factors[[1L]]), each = 5L), " =~ 0.1*", items),
    paste0(pairs[1L, ], " ~~ 0.3*", pairs[2L, ])
  )
  model <- paste(paste0('efa("a")*', factors, collapse = " + "), "=~", paste(items, collapse = " + "))
  list(model = model, data = simulate_data(population, n = row_count), call_count = 50L, target_ratio = 200)
}

cfa_model <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
cases <- list(
  "CFA, 9 items" = list(model = cfa_model, data = holzinger, call_count = 1000L, target_ratio = 50),
  "ESEM, 30 items" = create_esem_case()
)

measure_case <- function(name, estimator) {
  case <- cases[[name]]
  run_esem <- function() fit_measures(esem(case$model, case$data, estimator = estimator, threads = 1L))
  run_lavaan <- function() lavaan::fitMeasures(lavaan::sem(case$model, case$data, estimator = estimator))
  esem_ms <- measure_milliseconds(run_esem, case$call_count)
  lavaan_ms <- measure_milliseconds(run_lavaan, 1L)
  stopifnot(abs(run_esem()[["chisq"]] - run_lavaan()[["chisq"]]) < 0.01)
  data.frame(
    case = name, estimator, esem_ms, lavaan_ms, ratio = lavaan_ms / esem_ms, target_ratio = case$target_ratio,
    overhead_ms = measure_overhead(run_esem, case$call_count), target_overhead_ms = 0.3
  )
}

cat("Resident megabytes after each 1,000 fits (target: no growth):")
for (round in 1:6) {
  for (index in 1:1000) parameter_estimates(esem(cfa_model, holzinger))
  cat("", round(read_resident_megabytes(), 1))
}
cat("\n")

grid <- expand.grid(estimator = c("ML", "MLR"), name = names(cases), stringsAsFactors = FALSE)
print(do.call(rbind, Map(measure_case, grid$name, grid$estimator)), digits = 3, row.names = FALSE, width = 120)
