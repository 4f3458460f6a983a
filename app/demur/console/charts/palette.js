// Colours that stay apart without colour vision (Okabe and Ito), and textures that need none.

export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
export const INK = "#17212d";

function hatched(ground, line) {
  const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
  const pen = tile.getContext("2d");
  pen.fillStyle = ground;
  pen.fillRect(0, 0, 7, 7);
  pen.strokeStyle = line;
  pen.lineWidth = 1.5;
  pen.stroke(new Path2D("M-1 8 8-1M-1 1 1-1M6 8 8 6"));
  return pen.createPattern(tile, "repeat");
}

export const FILLS = { label: "#a9cfea", subset: hatched("#fbdc9a", "#a86a00"), reject: "#3d4857" };
