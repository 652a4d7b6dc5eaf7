// Start-up and events. The address's fragment holds the filters and the sort order.

function writeAddress() {
  const parameters = new URLSearchParams(getFilterInputs().filter(({ value }) => value).map(({ id, value }) => [id, value]));
  const { columnId, isDescending } = view.sortOrder;
  if (view.sortOrder !== DEFAULT_SORT_ORDER) parameters.set("sort", (isDescending ? "-" : "") + columnId);
  history.replaceState(null, "", `#${parameters}`);
}

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const sort = parameters.get("sort");
  parameters.delete("sort");
  view.sortOrder = sort ? { columnId: sort.replace(/^-/, ""), isDescending: sort.startsWith("-") } : DEFAULT_SORT_ORDER;
  for (const input of getFilterInputs()) {
    const value = parameters.get(input.id) ?? "";
    input.value = value;
    if (input.value === value) parameters.delete(input.id);
    else input.value = "";
  }
  updatePage([...parameters].map(([id, value]) => `The address's filter ${id}=${value} doesn't apply to this report.`));
}

function updatePage(addressMessages = []) {
  const search = parseSearch(getValue("gene"));
  getElement("notice").textContent = joinNonEmpty([...addressMessages, ...search.messages], " ");
  renderTable(filterCalls(search), sortByColumn);
}

function applyControls() {
  updatePage();
  writeAddress();
}

function sortByColumn({ id, sortsDescending = false }) {
  const isSortColumn = id === view.sortOrder.columnId;
  view.sortOrder = { columnId: id, isDescending: isSortColumn ? !view.sortOrder.isDescending : sortsDescending };
  applyControls();
}

function clearFilters() {
  for (const input of getFilterInputs()) input.value = "";
  applyControls();
}

/** Put every matching row in the document before printing and before Select All. */
function listenForWholeTableActions() {
  let rowCountBeforePrint = 0;
  addEventListener("beforeprint", () => {
    rowCountBeforePrint = view.rowCount;
    showAllRows();
    fitTable();
  });
  addEventListener("afterprint", () => {
    setRowCount(rowCountBeforePrint);
    fitTable();
  });
  // Select All starts a selection at the root, from the keyboard or a menu. So does dragging from the margin.
  let isPointerDown = false;
  addEventListener("pointerdown", (event) => { isPointerDown = event.button === 0; });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => { isPointerDown = false; });
  addEventListener("selectstart", ({ target }) => {
    if (!isPointerDown && (target === document.body || target === document.documentElement)) showAllRows();
  });
}

renderSummary();
createFilterControls();
for (const input of getFilterInputs()) input.addEventListener(input.options ? "change" : "input", applyControls);
getElement("clear").addEventListener("click", clearFilters);
getElement("download").addEventListener("click", () => downloadCsv(view.calls));
getElement("show-more").addEventListener("click", showMoreRows);
addEventListener("hashchange", readAddress);
// The back/forward cache resets controls that have autocomplete off, but keeps the table.
addEventListener("pageshow", ({ persisted }) => persisted && setTimeout(readAddress));
addEventListener("resize", fitTable);
listenForWholeTableActions();
readAddress();
