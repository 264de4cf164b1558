document.addEventListener("click", (event) => {
    const clicked = event.target.closest("[data-line]");
    if (!clicked) return;
    document.querySelectorAll(".chosen").forEach((element) => element.classList.remove("chosen"));
    for (const pane of document.querySelectorAll(".pane")) {
        const matches = pane.querySelectorAll(`[data-line="${clicked.dataset.line}"]`);
        matches.forEach((element) => element.classList.add("chosen"));
        if (!pane.contains(clicked)) matches[0]?.scrollIntoView({ block: "center", inline: "nearest" });
    }
});

// The C opens with declarations that belong to no line.
document.querySelectorAll(".pane")[1].querySelector("[data-line]")?.scrollIntoView();
