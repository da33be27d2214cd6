// A field for a date and time is in UTC without this script, and in the reader's own zone with it.

for (const field of document.querySelectorAll("input[data-moment]")) {
    const sent = new Date(field.dataset.moment);
    if (field.dataset.moment.endsWith("Z") && !isNaN(sent)) {
        field.value = new Date(sent - sent.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
    }
    field.form.querySelector("[data-zone]").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
    field.form.addEventListener("formdata", (event) => {
        if (field.value) {
            event.formData.set(field.name, new Date(field.value).toISOString().replace(".000", ""));
        }
    });
}
