// Highlights a file's text, and makes an editor of its text box.
/* global CodeMirror */
(() => {
    "use strict";

    const element = document.querySelector("[data-highlight]");
    const name = element.dataset.highlight.toLowerCase();
    const text = element.textContent;
    const firstLine = text.slice(0, 100).split("\n")[0];
    const byFirstLine = firstLine.startsWith("#!") && CodeMirror.findModeByName(firstLine.includes("python") ? "python" : "shell");
    const language = CodeMirror.findModeByFileName(name.replace(/\.(sbatch|slurm)$/, ".sh").replace(/\.cuh?$/, ".cpp")) || byFirstLine;
    const mode = language && language.mode in CodeMirror.modes ? language.mime : "text/plain";

    if (element.matches("pre")) {
        element.classList.add("cm-s-portal");
        if (mode !== "text/plain") {
            const shown = document.createDocumentFragment();
            CodeMirror.runMode(text, mode, (token, style) => {
                const span = style && Object.assign(document.createElement("span"), { textContent: token, className: style.replace(/(^| )/g, "$1cm-") });
                shown.append(span || token);
            });
            element.replaceChildren(shown);
        }
        return;
    }

    const usesTabs = /^\t/m.test(text) || name === "makefile";
    const save = document.getElementById("save");
    const editor = CodeMirror.fromTextArea(element, {
        mode,
        theme: "portal",
        lineNumbers: true,
        indentUnit: /\.ya?ml$/.test(name) ? 2 : 4,
        indentWithTabs: usesTabs,
        screenReaderLabel: element.getAttribute("aria-label"),
        extraKeys: {
            "Tab": (self) => self.execCommand(self.somethingSelected() ? "indentMore" : usesTabs ? "insertTab" : "insertSoftTab"),
            "Shift-Tab": "indentLess",
            "Ctrl-S": () => save.click(),
            "Cmd-S": () => save.click(),
            "Esc": () => save.focus(),
        },
    });
    editor.focus(); // the option autofocus drops what is typed until a timer has run
    let isSaving = false;
    element.form.addEventListener("submit", () => (isSaving = true));
    addEventListener("beforeunload", (event) => !isSaving && (!editor.isClean() || "unsaved" in element.dataset) && event.preventDefault());
})();
