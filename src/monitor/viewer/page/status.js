// What the page says about the run as a whole: its badge, its clock, and how far it can be trusted.

import { $, setText } from "./dom.js";

const TONES = { SUCCESS: "success", FAILURE: "failure", ERROR: "failure", running: "running", cleaning_up: "running" };
const MAX_SOURCE_NOTICES = 3;

// `node` is null unless a node is followed. `error` is why the last request failed, if it did.
export function showStatus({ source, node, moment, isLive, error }) {
  const isOpenEnded = Boolean(moment?.is_last_of_run && !moment.outcome && moment.phase);
  const isUnderWay = Boolean(isOpenEnded && node && !node.shown.is_lost);
  const isSilent = isUnderWay && node.shown.silence !== null;
  const hasNoEnd = isOpenEnded && !isUnderWay;
  const doubt = (isSilent || (isUnderWay && error)) ? "contact lost" : hasNoEnd && (node ? "run lost" : "end not recorded");

  const result = doubt || (moment?.outcome?.result ?? moment?.phase ?? "");
  Object.assign($("#result"), { hidden: !result, className: `badge ${doubt ? "unknown" : TONES[result] ?? "halted"}` });
  setText("#result", result.replace("_", " ").toUpperCase());
  document.body.classList.toggle("stale", Boolean(doubt));

  const seconds = isLive && isUnderWay ? Math.max(node.shown.seconds, moment.seconds) : moment?.seconds;
  setText("#time", moment ? `${seconds.toFixed(3)} s` : "");

  const notices = source?.notices ?? [];
  const isRunPending = node?.has_unknown_run;
  const sentences = [
    error,
    ...notices.slice(0, MAX_SOURCE_NOTICES),
    notices.length > MAX_SOURCE_NOTICES && `The terminal lists ${notices.length - MAX_SOURCE_NOTICES} more.`,
    isSilent && `Contact with the run is lost: nothing has arrived for ${node.shown.silence} s. ` +
      "The node was killed, restarted, frozen or disconnected. This is the last known state.",
    hasNoEnd && `The end of this run ${node ? "never arrived" : "is not in the recording"}. This is the last known state. ` +
      "The run may have lasted longer than the time shown, which is that of its last known change.",
    node?.error,
    node && !node.is_connected && `Waiting for the node ${source.title}. Check its name, and ROS_DOMAIN_ID.`,
    isRunPending && "A run is under way, but its tree has not arrived yet.",
    node?.is_connected && !moment && !isRunPending && "No tree has run on this node yet.",
    ...(moment ? gaps(moment, node, isLive) : []),
  ];
  setText("#notice", sentences.filter(Boolean).join(" "));
  $("#notice").hidden = !$("#notice").textContent;
}

function gaps({ joined, first, lost, missed, is_partial }, node, isLive) {
  return [
    !node && joined !== null && `The first ${joined.toFixed(3)} s of this run are not in these files.`,
    first > 0 && !isLive && "The oldest ticks were dropped to save memory. Set record_dir on the node to keep all of them.",
    lost > 0 && `${lost} events of this run were lost on the node.`,
    missed > 0 && `${missed} ticks of this run are missing from the timeline.`,
    is_partial && "Only the nodes and entries that changed since the damaged part are known.",
  ];
}
