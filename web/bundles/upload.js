// Uploads what is chosen or dropped on a folder's page, by tus, so that a lost connection loses nothing.
/* global tus, enhance */
(() => {
    "use strict";

    const AT_ONCE = 4;
    // It keeps trying for about an hour, and every byte that gets through starts that anew.
    const RETRY_DELAYS_MS = [0, 1000, 2000, ...Array(720).fill(5000)];

    const form = document.getElementById("upload");
    const panel = document.getElementById("progress");
    const [status, bar, stopButton, problems] = panel.children;
    const folder = form.dataset.folder;
    const headers = { "X-CSRF-Token": form.elements.csrf.value };
    let batch = null;

    function report(name, message) {
        problems.appendChild(document.createElement("li")).textContent = `${name}: ${message}`;
    }

    function show() {
        const sent = batch.items.reduce((sum, item) => sum + item.sent, 0);
        const total = batch.items.reduce((sum, item) => sum + item.file.size, 0);
        const done = batch.items.filter((item) => item.isDone).length;
        const count = `${done} of ${batch.items.length} ${batch.items.length === 1 ? "file" : "files"}`;
        bar.value = total ? sent / total : done / Math.max(batch.items.length, 1);
        status.textContent = batch.isOver ? `Uploaded ${count}.`
            : batch.isCutOff ? `The connection is lost. The upload goes on when it is back: ${count} so far.`
                : `Uploading: ${count}, ${(sent / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`;
        bar.hidden = stopButton.hidden = batch.isOver;
    }

    function showSoon() {
        batch.timer = batch.timer || setTimeout(() => {
            batch.timer = null;
            show();
        }, 100);
    }

    function statusOf(error) {
        return error.originalResponse ? error.originalResponse.getStatus() : 0;
    }

    function messageOf(error) {
        try {
            return JSON.parse(error.originalResponse.getBody()).error.message;
        } catch (unread) {
            return statusOf(error) ? `The upload was refused, with status ${statusOf(error)}.` : "The portal could not be reached.";
        }
    }

    function isPassing(code) {
        return !code || code >= 500 || code === 429;
    }

    function mayPass(error) {
        const code = statusOf(error);
        return isPassing(code) || ([400, 409].includes(code) && error.originalRequest.getMethod() === "PATCH");
    }

    // Gives the error, or nothing.
    function send(item, replaces) {
        const { file, name } = item;
        return new Promise((resolve) => {
            const upload = new tus.Upload(file, {
                endpoint: "/files/uploads",
                headers,
                metadata: { path: `${folder}/${name}`, replace: String(replaces) },
                fingerprint: async () => ["upload", folder, name, file.size, file.lastModified].join("\n"),
                removeFingerprintOnSuccess: true,
                retryDelays: RETRY_DELAYS_MS,
                onShouldRetry: (error) => {
                    batch.isCutOff = mayPass(error);
                    showSoon();
                    return batch.isCutOff;
                },
                // The library would take any refusal of HEAD, such as a proxy's 502, to mean that the upload is gone.
                onAfterResponse: (request, response) => {
                    if (request.getMethod() === "HEAD" && isPassing(response.getStatus())) {
                        throw new Error("The portal cannot say how far the upload is.");
                    }
                },
                onProgress: (sent) => {
                    item.sent = sent;
                    batch.isCutOff = false;
                    showSoon();
                },
                onSuccess: () => resolve(null),
                onError: resolve,
            });
            item.stop = () => upload.abort(true).catch(() => null).then(() => resolve(null));
            upload.findPreviousUploads().then(([earlier]) => {
                if (earlier) {
                    upload.resumeFromPreviousUpload(earlier);
                }
                upload.start();
            });
        });
    }

    // The answer holds for the files that were chosen together.
    function mayReplace({ name, choice }) {
        if (choice.replaces === undefined) {
            choice.replaces = confirm(`${name} exists already. Replace it${choice.count > 1 ? ", and any others that do" : ""}?`);
        }
        return choice.replaces;
    }

    // The rest would fail too.
    function stopIfHopeless(error) {
        batch.isStopped = batch.isStopped || [401, 413].includes(statusOf(error));
    }

    async function work() {
        for (let item; !batch.isStopped && (item = batch.waiting.pop());) {
            let error = await send(item, Boolean(item.choice.replaces));
            if (error && statusOf(error) === 409 && messageOf(error).endsWith("exists already.") && mayReplace(item)) {
                error = await send(item, true);
            }
            item.stop = null;
            item.isDone = !error && !batch.isStopped;
            if (error) {
                report(item.name, messageOf(error));
                stopIfHopeless(error);
            }
            showSoon();
        }
    }

    async function refreshListing() {
        const reply = await fetch(document.querySelector("main").dataset.address ? `/files?path=${encodeURIComponent(folder)}` : location.href);
        const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("listing");
        document.getElementById("listing").replaceWith(fresh);
        enhance(fresh);
    }

    function finish() {
        batch.isOver = true;
        show();
    }

    async function add(chosen) {
        const choice = { count: chosen.length };
        const items = chosen.map((each) => ({ ...each, choice, sent: 0 }));
        const isUnderWay = batch && !batch.isOver;
        if (!isUnderWay) {
            batch = { items: [], waiting: [] };
        }
        batch.items = batch.items.concat(items);
        batch.waiting = items.slice().reverse().concat(batch.waiting);
        panel.hidden = false;
        show();
        if (!isUnderWay) {
            do {
                await Promise.all(Array.from({ length: AT_ONCE }, work));
                await refreshListing().catch(() => null);
            } while (batch.waiting.length && !batch.isStopped);
            finish();
        }
    }

    async function makeFolder(name) {
        const body = new URLSearchParams({ csrf: form.elements.csrf.value, path: `${folder}/${name}` });
        const reply = await fetch("/files/folders", { method: "POST", body, redirect: "manual" }).catch(() => ({}));
        if (reply.type !== "opaqueredirect" && reply.status !== 409) {
            report(name, "The folder could not be made.");
        }
    }

    async function filesInEach(entries) {
        const found = [];
        for (const entry of entries) {
            found.push(entry instanceof File ? { file: entry, name: entry.name } : await filesIn(entry));
        }
        return found.flat();
    }

    // Folders are made on the way, so that empty ones arrive too.
    async function filesIn(entry) {
        const name = entry.fullPath.slice(1);
        try {
            if (entry.isFile) {
                return [{ name, file: await new Promise((resolve, reject) => entry.file(resolve, reject)) }];
            }
            await makeFolder(name);
            const reader = entry.createReader();
            let found = [];
            for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
                found = found.concat(await filesInEach(some));
            }
            return found;
        } catch (error) {
            report(name, "The browser could not read it.");
            return [];
        }
    }

    function begin() {
        if (!batch || batch.isOver) {
            problems.replaceChildren();
        }
    }

    form.querySelector("[data-without-script]").hidden = true;
    form.querySelector("[data-with-script]").hidden = false;
    form.addEventListener("click", (event) => {
        if (event.target.dataset.picks) {
            document.getElementById(event.target.dataset.picks).click();
        }
    });
    form.addEventListener("change", ({ target }) => {
        begin();
        add([...target.files].map((file) => ({ file, name: file.webkitRelativePath || file.name })));
        target.value = "";
    });
    stopButton.addEventListener("click", () => {
        batch.isStopped = true;
        batch.items.forEach((item) => item.stop && item.stop());
    });
    for (const name of ["dragover", "dragleave", "drop"]) {
        document.addEventListener(name, (event) => {
            if (event.dataTransfer.types.includes("Files")) {
                event.preventDefault();
                document.body.classList.toggle("is-dropping", name === "dragover");
            }
        });
    }
    document.addEventListener("drop", async ({ dataTransfer }) => {
        const dropped = [...dataTransfer.items].filter((item) => item.kind === "file").map((item) => item.webkitGetAsEntry() || item.getAsFile());
        if (dropped.length) {
            begin();
            add(await filesInEach(dropped));
        }
    });
    addEventListener("beforeunload", (event) => batch && !batch.isOver && event.preventDefault());
})();
