// Keeps the ticks in the list of jobs when the list is refreshed.
(function () {
    const list = document.getElementById("jobs");
    const ticked = new Set();
    if (!list) {
        return;
    }
    document.addEventListener("change", ({ target }) => {
        if (target.name === "ids") {
            ticked[target.checked ? "add" : "delete"](target.value);
        }
    });
    new MutationObserver(() => {
        document.querySelectorAll("#jobs [name=ids]").forEach((box) => (box.checked = ticked.has(box.value)));
    }).observe(list.parentNode, { childList: true });
})();
