// A plan's blocks and working sets, side by side.

import { cacheFit } from "../charts/cache-fit.js";
import { tiling } from "../charts/tiling.js";
import { predictedBadge } from "./figures.js";
import { card, columns } from "./layout.js";

export function planPictures(problem, plan, cpu) {
  return columns(
    card({ title: "Blocks", note: "The first block of each is filled. Not to scale." }, tiling(problem, plan)),
    card(
      {
        title: "Working sets",
        aside: predictedBadge(),
        note: "What spills is read from the next level.",
      },
      cacheFit(plan, cpu),
    ),
  );
}
