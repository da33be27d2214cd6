// What pages do with JavaScript. They all work without it.
"use strict";

const POLL_MS = 2000;

function localiseTimes(root) {
    for (const element of root.querySelectorAll("time[datetime]")) {
        const time = new Date(element.dateTime);
        const year = time.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
        element.textContent = time.toLocaleString([], { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
        element.title = time.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
    }
}

function enhance(root) {
    localiseTimes(root);
    root.querySelectorAll("button.copy").forEach((button) => (button.hidden = false));
    root.querySelectorAll("[data-follow]").forEach((log) => (log.scrollTop = log.scrollHeight));
}

async function copy(source) {
    try {
        await navigator.clipboard.writeText(source.textContent);
        return "Copied";
    } catch (error) {
        getSelection().selectAllChildren(source); // the clipboard needs HTTPS
        return "Selected";
    }
}

// A part is left alone while someone reads back in it or selects from it.
function isInUse(part) {
    const log = part.querySelector("[data-follow]");
    const selection = getSelection();
    return (log && log.scrollHeight - log.scrollTop - log.clientHeight > 20) || (!selection.isCollapsed && selection.containsNode(part, true));
}

function replacePart(part, fresh) {
    const focusable = (root) => [...root.querySelectorAll("a, button, [tabindex]")];
    const focused = focusable(part).indexOf(document.activeElement);
    const boxes = (root) => [...root.querySelectorAll("[type=checkbox][name=ids]")];
    const ticked = boxes(part).filter((box) => box.checked).map((box) => box.value);
    boxes(fresh).forEach((box) => (box.checked = ticked.includes(box.value)));
    part.replaceWith(fresh);
    enhance(fresh);
    if (focused >= 0 && focusable(fresh)[focused]) {
        focusable(fresh)[focused].focus({ preventScroll: true });
    }
}

// Each [data-live] part is replaced when the server's version of it changes. False if one had to be left.
const served = new Map();
function update(page) {
    let isComplete = true;
    for (const part of document.querySelectorAll("[data-live]")) {
        const fresh = page.getElementById(part.id);
        if (!fresh || fresh.outerHTML === served.get(part.id)) {
            continue;
        }
        if (isInUse(part)) {
            isComplete = false;
        } else {
            served.set(part.id, fresh.outerHTML);
            replacePart(part, fresh);
        }
    }
    return isComplete;
}

// Goes on while some part has [data-poll].
async function poll(tag) {
    if (!document.querySelector("[data-poll]")) {
        return;
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!document.hidden) {
        const headers = { "X-Refresh": "1", "If-None-Match": tag };
        const response = await fetch(location.href, { headers }).catch(() => null);
        document.body.classList.toggle("stale", !response || response.redirected || response.status >= 400);
        if (response && response.status === 200 && !response.redirected) {
            const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
            tag = update(page) ? response.headers.get("ETag") : "";
        }
    }
    poll(tag);
}

document.addEventListener("click", (event) => {
    const button = event.target;
    if (button.matches("button.copy")) {
        copy(button.previousElementSibling).then((outcome) => {
            button.textContent = outcome;
            setTimeout(() => (button.textContent = "Copy"), 1500);
        });
    }
});

document.addEventListener("submit", (event) => {
    const question = (event.submitter && event.submitter.dataset.confirm) || event.target.dataset.confirm;
    if (question && !confirm(question)) {
        event.preventDefault();
    }
});

document.querySelectorAll("[data-live]").forEach((part) => served.set(part.id, part.outerHTML));
enhance(document);
// After a failed form the address is that of its POST, which cannot be fetched again.
if (!document.querySelector(".banner.bad")) {
    poll("");
}
