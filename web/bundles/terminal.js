// Joins xterm.js to a terminal's WebSocket, and joins it again whenever that is lost. agent/terminal.h has the messages.
/* global Terminal, FitAddon */
(() => {
    "use strict";

    const SILENCE_MS = 12000; // the portal sends something every five seconds
    const RETRY_MS = 1000;
    const SEND_BYTES = 32 * 1024;
    const ACKNOWLEDGE_BYTES = 16 * 1024;

    const screen = document.getElementById("terminal");
    const note = document.getElementById("terminal-note");
    const [noteText, takeButton] = note.children;
    const terminal = new Terminal({ scrollback: 10000, fontFamily: getComputedStyle(screen).fontFamily, fontSize: 14,
        theme: { background: "#11151b", foreground: "#dfe4ec" } });
    const fit = new FitAddon.FitAddon();
    const encoder = new TextEncoder();
    let socket = null, timer = null, isAttached = false, failures = 0;
    let shell = "", received = 0, shown = 0, acknowledged = 0, replayEnd = 0;

    function say(text, canTake) {
        noteText.textContent = text;
        note.hidden = !text;
        takeButton.hidden = !canTake;
    }

    function send(message) {
        if (socket && socket.readyState === WebSocket.OPEN) {
            socket.send(message instanceof Uint8Array ? message : JSON.stringify(message));
        }
    }

    function type(bytes) {
    // Old output may ask the terminal questions, whose answers nothing waits for any more.
        for (let at = 0; isAttached && shown >= replayEnd && at < bytes.length; at += SEND_BYTES) {
            send(bytes.subarray(at, at + SEND_BYTES));
        }
    }

    function size() {
        return { rows: terminal.rows, columns: terminal.cols };
    }

    function drop() {
        clearTimeout(timer);
        isAttached = false;
        if (socket) {
            socket.onopen = socket.onmessage = socket.onclose = null;
            socket.close();
        }
        socket = null;
    }

    function retry() {
        drop();
        say("The connection is lost. Your shell goes on, and this page is joining it again.");
        timer = setTimeout(connect, RETRY_MS * Math.min(++failures, 5));
    }

    function attach(message) {
        const isNew = message.shell !== shell || message.offset !== received;
        if (isNew) {
            terminal.write("\x1bc");
        }
        if (shell && message.shell !== shell) {
            terminal.write("The earlier shell has ended. This is a new one.\r\n");
        }
        shell = message.shell;
        received = shown = acknowledged = message.offset;
        replayEnd = isNew ? received + message.replay : 0;
        isAttached = true;
        failures = 0;
        say("");
        // A program that fills the screen draws it anew when the size changes, which mends a replay that began midway.
        if (isNew && message.offset) {
            send({ rows: terminal.rows + 1, columns: terminal.cols });
            setTimeout(() => send(size()), 200);
        }
    }

    function draw(bytes) {
        const end = (received += bytes.length), from = socket;
        terminal.write(bytes, () => {
            if (from === socket && (shown = end) - acknowledged >= ACKNOWLEDGE_BYTES) {
                send({ shown: (acknowledged = shown) });
            }
        });
    }

    function take({ data }) {
        const message = typeof data === "string" ? JSON.parse(data) : null;
        clearTimeout(timer);
        timer = setTimeout(retry, SILENCE_MS);
        if (!message) {
            draw(new Uint8Array(data));
        } else if (message.shell) {
            attach(message);
        } else if (message.may_retry) {
            retry();
            say(`${message.closed} This page keeps trying.`);
        } else if (message.closed) {
            drop();
            say(message.closed, message.is_taken);
        }
    }

    // The page's own refresh keeps this part up to date.
    function connect() {
        const state = document.getElementById("terminal-head").dataset.state;
        drop();
        if (state === "ended") {
            say("");
        } else if (state !== "ready") {
            timer = setTimeout(connect, 200);
        } else {
            socket = new WebSocket(location.origin.replace("http", "ws") + location.pathname);
            socket.binaryType = "arraybuffer";
            socket.onopen = () => send({ shell, offset: received, ...size() });
            socket.onmessage = take;
            socket.onclose = retry;
            timer = setTimeout(retry, SILENCE_MS);
        }
    }

    terminal.loadAddon(fit);
    terminal.open(screen);
    fit.fit();
    new ResizeObserver(() => fit.fit()).observe(screen);
    terminal.onResize(() => send(size()));
    terminal.onData((text) => type(encoder.encode(text)));
    terminal.onBinary((text) => type(Uint8Array.from(text, (each) => each.charCodeAt(0))));
    // Ctrl-C copies while something is selected, and Ctrl-Shift-V is left to the browser, which pastes.
    terminal.attachCustomKeyEventHandler((event) => !(event.ctrlKey && (event.code === "KeyC" ? terminal.hasSelection() : event.code === "KeyV" && event.shiftKey)));
    screen.addEventListener("copy", () => setTimeout(() => terminal.clearSelection()));
    takeButton.addEventListener("click", () => {
        connect();
        terminal.focus();
    });
    addEventListener("online", () => socket && retry());
    terminal.focus();
    connect();
})();
