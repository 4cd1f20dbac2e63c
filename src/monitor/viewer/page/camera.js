// Which part of the diagram is in view: dragging, scrolling and zooming.

const MARGIN = 28;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;

  constructor(viewport, world) {
    Object.assign(this, { viewport, world });
    viewport.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    viewport.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) this.move(event.movementX, event.movementY);
    });
  }

  move(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.world.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  // Keeps the point (x, y) of the viewport where it is.
  zoom(factor, x = this.viewport.clientWidth / 2, y = this.viewport.clientHeight / 2) {
    const change = Math.min(3, Math.max(0.02, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.move((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  // Shows all of a diagram, or if that needs a scale below `minScale`, as much of its top as stays readable.
  fit({ width, height }, minScale = 0) {
    const room = [this.viewport.clientWidth - 2 * MARGIN, this.viewport.clientHeight - 3 * MARGIN];
    const whole = Math.min(1.15, room[0] / width, room[1] / height);
    this.scale = whole >= minScale ? whole : Math.max(minScale, Math.min(0.9, room[0] / width));
    [this.x, this.y] = [width, height].map((size, axis) => MARGIN + Math.max(0, room[axis] - size * this.scale) / 2);
    this.move(0, 0);
  }

  // Moves, and zooms in, only as far as it takes to make a box readable.
  reveal({ x, y, width, height }) {
    if (this.scale < 0.5) this.zoom(0.9 / this.scale);
    const [left, top] = [this.x + x * this.scale, this.y + y * this.scale];
    const overhang = Math.max(0, left + width * this.scale + MARGIN - this.viewport.clientWidth);
    const isInView = top > 0 && top + height * this.scale < this.viewport.clientHeight - 2 * MARGIN;
    this.move(left < 0 ? MARGIN - left : -overhang, isInView ? 0 : this.viewport.clientHeight / 2 - top);
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (!event.ctrlKey && !event.metaKey) return this.move(-dx, -dy);
    const { left, top } = this.viewport.getBoundingClientRect();
    this.zoom(Math.exp(-Math.max(-30, Math.min(30, dy)) / 150), event.clientX - left, event.clientY - top);
  }
}
