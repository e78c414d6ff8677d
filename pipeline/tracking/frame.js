// MLflow shows this page from a blob: address, in a frame whose sandbox allows scripts and nothing else. There a link
// cannot lead to a section, a download or a new tab, though the reader may still open one with Ctrl or the context menu.
function mendLinks(files) {
  if (location.protocol !== "blob:") return;
  // The referrer has any prefix under which the server is mounted.
  const server = (document.referrer || new URL(location.pathname).origin + "/").split("#")[0];
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const dialog = make("dialog", { style: "width: min(48rem, 88vw); box-sizing: border-box; border: 1px solid #888" });
  document.body.append(dialog);
  dialog.addEventListener("click", (event) => {
    if (event.target === dialog) dialog.close();
  });

  function copyable(text, rows) {
    const style = "display: block; width: 100%; box-sizing: border-box; margin: .5rem 0";
    const area = make("textarea", { value: text, readOnly: true, rows, style, wrap: rows > 3 ? "off" : "soft" });
    const button = make("button", {}, rows > 3 ? "Copy the text" : "Copy the address");
    button.onclick = () => {
      area.select();
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected: now press Ctrl+C";
    };
    return make("p", {}, area, button);
  }

  function preview(file, address) {
    if (file.text !== undefined) return copyable(file.text, 10);
    if (!file.image) return copyable(address, 3);
    const image = make("img", { src: new URL(file.image, server), alt: "The figure", style: "max-width: 100%" });
    image.onerror = () => image.replaceWith(copyable(address, 3)); // the frame sends no login
    return image;
  }

  function offer(title, address, file) {
    const link = make("a", { href: address }, file ? "its page in MLflow" : "the link");
    const hint = make("b", {}, "Ctrl-click");
    link.onclick = (event) => {
      if (!isPlain(event)) return;
      event.preventDefault();
      hint.style.background = "#ffe680";
    };
    const how = [hint, " (⌘ on a Mac) ", link, ", or choose “Open in new tab” from its menu."];
    dialog.replaceChildren(
      make("button", { style: "float: right", onclick: () => dialog.close() }, "Close"),
      make("h3", { style: "margin-top: 0" }, title),
      make("p", {}, `MLflow's frame allows no ${file ? "download. To get the file" : "other site. To go there"}, `, ...how),
      preview(file || {}, address),
    );
    dialog.showModal();
  }

  const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);
  for (const link of document.querySelectorAll("a[href]")) {
    const href = link.getAttribute("href");
    const file = files[href];
    if (file) link.href = server + file.page;
    link.addEventListener("click", (event) => {
      if (href.startsWith("#")) {
        event.preventDefault();
        const target = document.getElementById(decodeURIComponent(href.slice(1))) || document.body;
        target.closest("details")?.setAttribute("open", "");
        target.scrollIntoView();
      } else if (isPlain(event)) {
        event.preventDefault();
        offer(file ? href : link.textContent, link.href, file);
      }
    });
  }
}
