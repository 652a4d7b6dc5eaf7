"use strict";
// Helpers that create elements. Strings become text nodes, never markup: many come from the VCF.

const getElement = (id) => document.getElementById(id);

function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

const createCell = (className, ...children) => createElement("td", { className }, ...children);
const createParagraph = (...children) => createElement("p", {}, ...children);
const createSection = (title, ...children) => createElement("section", {}, createElement("h2", {}, title), ...children);
/** Create a secondary line of a table cell, or nothing for empty text. */
const createSubtext = (text) => (text ? createElement("div", { className: "subtext" }, text) : "");

/** Create a div whose `left` and `width` (null for none) are fractions of its parent's width. */
function createPositionedBox(className, left, width, ...children) {
  const style = `left:${100 * left}%;` + (width === null ? "" : `width:${100 * width}%`);
  return createElement("div", { className, style }, ...children);
}

const { format: formatCount } = new Intl.NumberFormat("en");
const formatSigned = (value) => (value < 0 ? "\u2212" : "+") + Math.abs(value).toFixed(2);
const joinNonEmpty = (texts, separator = ", ") => texts.filter(Boolean).join(separator);
