// What pages do with JavaScript. They all work without it.
"use strict";

const POLL_MS = 2000;
// After a refused form the browser's address is that of its POST, which cannot be fetched again.
const address = document.querySelector("main").dataset.address || location.href;
// A refresh keeps the key by which the server knows a form that is sent twice.
const formKey = (document.querySelector("[name=csrf]") || { value: ".1" }).value.split(".")[1];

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
    root.querySelectorAll("button.copy, [data-select-all], [data-print]").forEach((control) => (control.hidden = false));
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
    const focusable = (root) => [...root.querySelectorAll("a, button, input, select, summary, [tabindex]")];
    const focused = focusable(part).indexOf(document.activeElement);
    const boxes = (root) => [...root.querySelectorAll("[type=checkbox][name=ids]")];
    const ticked = boxes(part).filter((box) => box.checked).map((box) => box.value);
    boxes(fresh).forEach((box) => (box.checked = ticked.includes(box.value)));
    const scrollers = (root) => [...root.querySelectorAll("pre, .flush")];
    const lefts = scrollers(part).map((each) => each.scrollLeft);
    const sameBox = boxes(part).includes(document.activeElement) && boxes(fresh).find((box) => box.value === document.activeElement.value);
    part.replaceWith(fresh);
    enhance(fresh);
    scrollers(fresh).forEach((each, i) => (each.scrollLeft = lefts[i] || 0));
    const target = sameBox || focusable(fresh)[focused];
    if (target) {
        target.focus({ preventScroll: true });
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

// Goes on while some part has [data-poll], or was left out of the last update.
async function poll(tag, isBehind) {
    if (!isBehind && !document.querySelector("[data-poll]")) {
        return;
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!document.hidden) {
        const headers = { "X-Refresh": formKey, "If-None-Match": tag };
        const response = await fetch(address, { headers }).catch(() => null);
        document.body.classList.toggle("stale", !response || response.redirected || response.status >= 400);
        if (response && response.status === 200 && !response.redirected) {
            const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
            isBehind = !update(page);
            tag = isBehind ? "" : response.headers.get("ETag");
        }
    }
    poll(tag, isBehind);
}

document.addEventListener("click", (event) => {
    const button = event.target;
    if (button.matches("[data-print]")) {
        print();
    }
    if (button.matches("button.copy")) {
        copy(button.previousElementSibling).then((outcome) => {
            button.textContent = outcome;
            setTimeout(() => (button.textContent = "Copy"), 1500);
        });
    }
});

document.addEventListener("change", (event) => {
    if (event.target.matches("[data-select-all]")) {
        document.querySelectorAll("[type=checkbox][name=ids]").forEach((box) => (box.checked = event.target.checked));
    }
});

// Enter in a field presses the button that the field names, or none, and not the first of its form.
document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input[data-enter]")) {
        event.preventDefault();
        const button = document.getElementById(event.target.dataset.enter);
        if (button) {
            button.click();
        }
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
poll("", false);
