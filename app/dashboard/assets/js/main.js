// Which view each URL shows.

import { startRouter } from "./router.js";
import { startTheme } from "./theme.js";
import { startToken } from "./token.js";
import { whichCpu } from "./views/cpus/page.js";
import { compareMachines } from "./views/history/compare-machines.js";
import { compareRuns } from "./views/history/compare-runs.js";
import { oneRun } from "./views/history/run.js";
import { runs } from "./views/history/runs.js";
import { oneShape } from "./views/history/shape.js";
import { gotSlower } from "./views/history/slower.js";
import { winners } from "./views/history/winners.js";
import { machines } from "./views/machines.js";
import { modelJob } from "./views/model/job.js";
import { modelUpload } from "./views/model/upload.js";
import { optimizeJob } from "./views/optimize/job.js";
import { tryShape } from "./views/try/page.js";
import { tuneJob } from "./views/tune/job.js";
import { tuneJobs } from "./views/tune/jobs.js";

startTheme();
startToken();
startRouter({
  try: tryShape,
  tune: tuneJobs,
  "tune/:id": tuneJob,
  model: modelUpload,
  "model/:id": modelJob,
  "optimize/:id": optimizeJob,
  cpus: whichCpu,
  history: runs,
  "history/run/:id": oneRun,
  "history/winners": winners,
  "history/shape": oneShape,
  "history/compare": compareRuns,
  "history/slower": gotSlower,
  "history/machines": compareMachines,
  machines,
});
