// The table of matching calls. Only its first rows are in the document until more are needed.

const INITIAL_ROW_COUNT = 100;
const ROW_COUNT_INCREMENT = 500;
// Layout takes seconds for this many rows. The count above the table says when there are more.
const MAX_PRINTED_ROW_COUNT = 20_000;
// A table that would have to shrink more than this to fit the window is stacked instead.
const MIN_SCREEN_ZOOM = 0.85;
// In CSS pixels: a landscape Letter page without its margins, which is narrower than A4.
const PRINTED_WIDTH = 960;
const MAX_PRINT_ZOOM = 0.8;
const DEFAULT_SORT_ORDER = { columnId: "Score", isDescending: true };

const table = getElement("calls");
const expandedCalls = new Set();
const view = { sortOrder: DEFAULT_SORT_ORDER, columns: [], calls: [], rowCount: 0 };

function toggleRow(row, call) {
  if (expandedCalls.delete(call)) {
    row.nextSibling.remove();
  } else {
    row.after(renderDetailRow(call, view.columns.length));
    expandedCalls.add(call);
  }
  row.ariaExpanded = expandedCalls.has(call);
}

/** Render a call's row, followed by its detail row if it is expanded. */
function renderCallRows(call) {
  const cells = view.columns.map(({ title, renderCell, getClassName }) => {
    const cell = createCell(getClassName?.(call) ?? "", ...renderCell(call).filter(Boolean));
    cell.dataset.label = title;
    return cell;
  });
  const row = createElement("tr", { className: "call", tabIndex: 0, ariaExpanded: expandedCalls.has(call) }, ...cells);
  row.addEventListener("click", () => {
    // Dragging over a name to copy it also ends in a click.
    const selection = getSelection();
    if (selection.isCollapsed || !row.contains(selection.anchorNode)) toggleRow(row, call);
  });
  row.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggleRow(row, call);
  });
  return expandedCalls.has(call) ? [row, renderDetailRow(call, view.columns.length)] : [row];
}

/** Create the heading if its columns have changed. Otherwise keep it, as it may have the focus. */
function renderHeading(columns, onSort) {
  if (columns.map(({ id }) => id).join() !== view.columns.map(({ id }) => id).join()) {
    table.tHead.replaceChildren(createElement("tr", {}, ...columns.map((column) =>
      createElement("th", { scope: "col" }, createElement("button", { type: "button", onclick: () => onSort(column) }, column.title)))));
  }
  view.columns = columns;
  const { columnId, isDescending } = view.sortOrder;
  columns.forEach(({ id }, index) => {
    table.tHead.rows[0].cells[index].ariaSort = id !== columnId ? "none" : isDescending ? "descending" : "ascending";
  });
}

/** Fit the table to the window and to paper, and keep focused rows below the sticky heading. */
function fitTable() {
  const scrollPosition = scrollY;
  table.className = "measured";
  const minWidth = table.offsetWidth + 2;
  const screenZoom = Math.min(1, table.parentElement.clientWidth / minWidth);
  const isStacked = screenZoom < MIN_SCREEN_ZOOM;
  table.className = isStacked ? "stacked" : "";
  table.style.setProperty("--screen-zoom", isStacked ? 1 : screenZoom);
  table.style.setProperty("--print-zoom", Math.min(MAX_PRINT_ZOOM, PRINTED_WIDTH / minWidth));
  table.style.setProperty("--heading-height", `${table.tHead.offsetHeight}px`);
  // Measuring may have shortened the page.
  if (scrollY !== scrollPosition) scrollTo(scrollX, scrollPosition);
}

/** Add or remove rows at the end until there are `rowCount`. Return the first added row, if any. */
function setRowCount(rowCount) {
  const [body] = table.tBodies;
  rowCount = Math.min(rowCount, view.calls.length);
  if (rowCount < view.rowCount) {
    const range = new Range();
    range.setStartBefore(body.querySelectorAll(".call")[rowCount]);
    range.setEndAfter(body.lastChild);
    range.deleteContents();
  }
  const rows = view.calls.slice(view.rowCount, rowCount).flatMap(renderCallRows);
  for (const row of rows) body.append(row);
  view.rowCount = rowCount;
  const filters = describeActiveFilters();
  getElement("count").textContent =
    `Showing ${formatCount(rowCount)} of ${formatCount(view.calls.length)} alleles${filters && ` that match (${filters})`}.`;
  getElement("show-more").hidden = rowCount === view.calls.length;
  return rows[0];
}

const showAllRows = () => setRowCount(Math.max(view.rowCount, MAX_PRINTED_ROW_COUNT));

function showMoreRows() {
  const firstAddedRow = setRowCount(view.rowCount + ROW_COUNT_INCREMENT);
  fitTable();
  firstAddedRow.focus();
}

/** Show `matchingCalls` from the first row. `onSort` gets the column of a heading that is activated. */
function renderTable(matchingCalls, onSort) {
  const columns = listColumns();
  if (!columns.some(({ id }) => id === view.sortOrder.columnId)) view.sortOrder = DEFAULT_SORT_ORDER;
  const sortColumn = columns.find(({ id }) => id === view.sortOrder.columnId);
  view.calls = sortCalls(matchingCalls, sortColumn, view.sortOrder.isDescending);
  renderHeading(columns, onSort);
  table.tBodies[0].replaceChildren();
  view.rowCount = 0;
  setRowCount(INITIAL_ROW_COUNT);
  fitTable();
}
