// Paints a grid of answers. Each class's patches carry its name, so that no colour need be read.

import { COLOURS, FILLS, INK } from "../charts/palette.js";

const ROOM = 4; // Cells between a name and the edge of its patch.
const APART = 45; // Cells between two names of one class.

export function paintRegions(pen, area, { answers, cells }, classes) {
  const size = cells.length;
  const x = (column) => Math.round(area.left + (column * area.width) / size);
  const y = (row) => Math.round(area.bottom - (row * area.height) / size);
  const shapes = answers.map(() => new Path2D());
  cells.forEach((line, row) => {
    for (let start = 0, end = 1; end <= size; end += 1) {
      if (line[end] === line[start]) continue;
      shapes[line[start]].rect(x(start), y(row + 1), x(end) - x(start), y(row) - y(row + 1));
      start = end;
    }
  });
  pen.save();
  answers.forEach((answer, index) => {
    pen.fillStyle = fillOf(answer, classes);
    pen.fill(shapes[index]);
  });
  Object.assign(pen, { font: "600 12px sans-serif", textAlign: "center", textBaseline: "middle" });
  Object.assign(pen, { fillStyle: INK, strokeStyle: "#fff", lineWidth: 3, lineJoin: "round" });
  for (const { row, column, index } of placesForNames(cells, answers)) {
    const words = [answers[index].classes[0], x(column + 0.5), y(row + 0.5), area.width / 3];
    pen.strokeText(...words);
    pen.fillText(...words);
  }
  pen.restore();
}

function fillOf({ decision, classes: [name], reason }, classes) {
  if (decision === "label") return `${COLOURS[classes.indexOf(name) % COLOURS.length]}66`;
  return reason === "novel" ? "#f1f3f6" : FILLS[decision];
}

/** The deepest cell of each class, and others that have room and are far from it. */
function placesForNames(cells, answers) {
  const depths = depthsOf(cells);
  const candidates = cells
    .flatMap((line, row) =>
      line.map((index, column) => ({ row, column, index, depth: depths[row][column] })),
    )
    .filter(({ index }) => answers[index].decision === "label")
    .sort((one, other) => other.depth - one.depth);
  const places = [];
  for (const cell of candidates) {
    const own = places.filter(({ index }) => index === cell.index);
    const isApart = own.every(
      ({ row, column }) => Math.hypot(row - cell.row, column - cell.column) > APART,
    );
    if (!own.length || (isApart && cell.depth > ROOM)) places.push(cell);
  }
  return places;
}

/** Steps from each cell to one with another answer, in a sweep up the grid and one down it. */
function depthsOf(cells) {
  const depths = cells.map((line) => line.map(() => Infinity));
  for (const step of [1, -1]) {
    const order = step > 0 ? [...cells.keys()] : [...cells.keys()].reverse();
    for (const row of order) {
      for (const column of order) {
        const from = (r, c) => (cells[r]?.[c] === cells[row][column] ? depths[r][c] + 1 : 1);
        depths[row][column] = Math.min(
          depths[row][column],
          from(row - step, column),
          from(row, column - step),
        );
      }
    }
  }
  return depths;
}
